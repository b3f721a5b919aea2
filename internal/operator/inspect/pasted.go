package inspect

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/sagagen/saga/runtime"
)

// Pasting often adds white space. But ids, metadata and errors can have their own, and to drop that would pick other instances
// than were meant. So it is dropped only if no instance has it.

// PastedID returns the id without the white space around it, if only that names an instance.
func PastedID(ctx context.Context, admin *runtime.Admin, id string) string {
	trimmed := strings.TrimSpace(id)
	if trimmed == id {
		return id
	}
	if _, err := admin.Client().Describe(ctx, id); !errors.Is(err, runtime.ErrNotFound) {
		return id
	}
	if _, err := admin.Client().Describe(ctx, trimmed); err != nil {
		return id
	}
	return trimmed
}

// PastedFilter returns the filter without the white space around each of its texts that no instance matches as it is. A text that
// has nothing else stays, since the empty one matches everything.
func PastedFilter(ctx context.Context, admin *runtime.Admin, f runtime.Filter) runtime.Filter {
	matchesNone := func(probe runtime.Filter) bool {
		page, err := List(ctx, admin, probe, "", 1)
		return errors.Is(err, runtime.ErrInvalid) || err == nil && len(page.Instances) == 0
	}
	tidy := func(text *string, probe runtime.Filter) {
		if trimmed := strings.TrimSpace(*text); trimmed != *text && trimmed != "" && matchesNone(probe) {
			*text = trimmed
		}
	}
	tidy(&f.Workflow, runtime.Filter{Workflow: f.Workflow})
	tidy(&f.Version, runtime.Filter{Version: f.Version})
	tidy(&f.Step, runtime.Filter{Step: f.Step})
	tidy(&f.IDPrefix, runtime.Filter{IDPrefix: f.IDPrefix})
	tidy(&f.Error, runtime.Filter{Workflow: f.Workflow, Step: f.Step, IDPrefix: f.IDPrefix, Error: f.Error})
	trimmed := map[string]string{}
	for key, value := range f.Metadata {
		trimmed[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	if len(trimmed) == len(f.Metadata) && !maps.Equal(trimmed, f.Metadata) && matchesNone(runtime.Filter{Metadata: f.Metadata}) {
		f.Metadata = trimmed
	}
	return f
}
