package suite

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestLoggedAdminRecordsTheActionsThatLeaveNoHistory(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var log bytes.Buffer
		admin := r.Admin().Logged(slog.New(slog.NewTextHandler(&log, nil))).As("ada", "a test")
		_, err := admin.Client().Start(r.Ctx, "W", "in", runtime.WithID("order"))
		r.Must(errors.Join(err, admin.Pause(r.Ctx, "order")))

		for _, refusal := range []struct{ got, want error }{
			{admin.Delete(r.Ctx, "order"), runtime.ErrRefused},
			{admin.Delete(r.Ctx, "none"), runtime.ErrNotFound},
			{admin.PauseSchedule(r.Ctx, "none"), runtime.ErrNotFound},
			{admin.As("ada", "\xff").Delete(r.Ctx, "order", runtime.Force()), runtime.ErrInvalid},
		} {
			if !errors.Is(refusal.got, refusal.want) {
				t.Errorf("got %v, want %v", refusal.got, refusal.want)
			}
		}
		r.Must(errors.Join(admin.Delete(r.Ctx, "order", runtime.Force()), admin.CloseVersion(r.Ctx, "v1"), r.DB().Close()))
		if admin.DeleteSchedule(r.Ctx, "nightly") == nil {
			t.Error("a closed store deletes a schedule")
		}

		want := []string{
			`INFO msg="an operator has taken an action" action=delete instance=order force=true by=ada reason="a test"`,
			`INFO msg="an operator has taken an action" action="version close" version=v1 by=ada reason="a test"`,
			`may have taken effect" action="schedule delete" schedule=nightly by=ada reason="a test" error="the store is closed"`,
		}
		got := strings.Split(strings.TrimSpace(log.String()), "\n")
		if !slices.EqualFunc(got, want, strings.HasSuffix) {
			t.Errorf("the log has\n%s\nwant\n%s", &log, strings.Join(want, "\n"))
		}
	})
}
