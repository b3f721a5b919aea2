package dashboard

import (
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
)

// This file is how forms name instances. All of it is escaped, since a browser changes line breaks and what is not UTF-8.

// A question counts at most maxTargets instances, and fewer if their names would not fit in a request.
const (
	maxTargets     = 50_000
	maxTargetBytes = maxBody * 7 / 10 // before they are in base 64
)

// tick is the value of an instance's checkbox.
func tick(t bulk.Target) string {
	return strings.TrimSuffix(url.QueryEscape(t.ID)+"/"+t.Revision+"/"+url.QueryEscape(t.Step), "/")
}

func parseTick(text string) (bulk.Target, error) {
	escapedID, rest, _ := strings.Cut(text, "/")
	revision, escapedStep, _ := strings.Cut(rest, "/")
	id, badID := url.QueryUnescape(escapedID)
	step, badStep := url.QueryUnescape(escapedStep)
	if errors.Join(badID, badStep) != nil || id == "" {
		return bulk.Target{}, invalid("%.80q does not name an instance", text)
	}
	return bulk.Target{ID: id, Revision: revision, Step: step}, nil
}

func parseTicks(ticks []string) (targets []bulk.Target, err error) {
	if len(ticks) > listLength {
		return nil, invalid("%s are ticked, and a page has only %d", format.Plural(len(ticks), "instance"), listLength)
	}
	for _, text := range ticks {
		t, err := parseTick(text)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(targets, func(earlier bulk.Target) bool { return earlier.ID == t.ID }) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// encodeTargets returns the first n targets as one field, which is as many as fit.
func encodeTargets(targets []bulk.Target) (field string, n int) {
	var text []byte
	for ; n < len(targets) && len(text) < maxTargetBytes; n++ {
		text = append(append(text, tick(targets[n])...), ' ')
	}
	return base64.RawURLEncoding.EncodeToString(text), n
}

func decodeTargets(field string) (targets []bulk.Target, err error) {
	text, err := base64.RawURLEncoding.DecodeString(field)
	ticks := strings.Fields(string(text))
	if err != nil || len(ticks) == 0 || len(ticks) > maxTargets {
		return nil, invalid("the form does not name its instances; go back to the list, and ask again")
	}
	for _, text := range ticks {
		t, err := parseTick(text)
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}
