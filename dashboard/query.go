package dashboard

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

var (
	filterParameters = []string{"workflow", "version", "status", "rollback", "step", "since", "until", "id_prefix", "metadata", "unsettled", "skipped", "error", "cause"}
	repeatable       = []string{"status", "metadata"}
)

// parseFilter is the inverse of format.Filter. It takes an empty value for an absent one, as a form sends it.
func parseFilter(q url.Values) (f runtime.Filter, err error) {
	f = runtime.Filter{
		Workflow: q.Get("workflow"), Version: q.Get("version"), Rollback: runtime.Outcome(q.Get("rollback")), Step: q.Get("step"), IDPrefix: q.Get("id_prefix"),
		Error: q.Get("error"), Cause: q.Get("cause"),
	}
	if f.Unsettled, err = parseSwitch(q, "unsettled"); err != nil {
		return f, err
	}
	if f.Skipped, err = parseSwitch(q, "skipped"); err != nil {
		return f, err
	}
	for _, status := range q["status"] {
		if status != "" {
			f.Statuses = append(f.Statuses, runtime.Status(status))
		}
	}
	if f.Metadata, err = parseMetadata(q["metadata"]); err != nil {
		return f, err
	}
	if f.Since, err = parseTime(q, "since"); err != nil {
		return f, err
	}
	f.Until, err = parseTime(q, "until")
	return f, err
}

// parseSwitch refuses false, since no filter asks for the instances that lack something.
func parseSwitch(q url.Values, name string) (bool, error) {
	if text := q.Get(name); text != "" && text != "true" && text != "1" {
		return false, invalid("%s is %.80q, and must be true or be left out", name, text)
	}
	return q.Get(name) != "", nil
}

func parseMetadata(pairs []string) (map[string]string, error) {
	metadata := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		switch earlier, twice := metadata[key]; {
		case pair == "":
		case !ok || key == "":
			return nil, invalid("the metadata %.80q is not of the form key=value", pair)
		case twice && earlier != value:
			return nil, invalid("the metadata has two values for %.80q", key)
		default:
			metadata[key] = value
		}
	}
	return metadata, nil
}

// parseTime reads a time, in UTC unless it says otherwise, or how long ago it was.
func parseTime(q url.Values, name string) (time.Time, error) {
	text := strings.TrimSpace(q.Get(name))
	if text == "" {
		return time.Time{}, nil
	}
	t, err := wire.ParseTime(text, func(ago time.Duration) time.Time { return time.Now().Add(-ago) })
	if err != nil {
		return t, invalid("%s: %v", name, err)
	}
	return t, nil
}

// parseNumber returns fallback if the parameter is absent.
func parseNumber(q url.Values, name string, fallback, least, most int) (int, error) {
	if q.Get(name) == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(q.Get(name))
	if err != nil || n < least || n > most {
		return 0, invalid("%s is %.80q, and must be a whole number from %d to %d", name, q.Get(name), least, most)
	}
	return n, nil
}

// parameters makes a query of names and values in turn, and leaves out the empty values.
func parameters(pairs ...any) url.Values {
	q := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if value := fmt.Sprint(pair[1]); value != "" {
			q.Add(fmt.Sprint(pair[0]), value)
		}
	}
	return q
}

// address returns the relative address of a page. Later queries override earlier ones.
func address(name string, queries ...url.Values) string {
	all := url.Values{}
	for _, q := range queries {
		maps.Copy(all, q)
	}
	return strings.TrimSuffix(name+"?"+all.Encode(), "?")
}

// link is address for one query, given as to parameters.
func link(name string, pairs ...any) string { return address(name, parameters(pairs...)) }
