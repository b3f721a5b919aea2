package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/history"
)

const entryForms = "TOKEN queues=NAME,NAME, or TOKEN name=NAME followed by read-only, may=all or may=ACTION,ACTION"

var (
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	comment = regexp.MustCompile(`(^|[\s\pZ])#.*`)
)

// accessEntry is a token and what it may do. It is a worker's if it has queues, and otherwise a user's.
type accessEntry struct {
	token  string
	queues []string
	user   dashboard.User
}

func (e accessEntry) isForWorkers() bool { return e.queues != nil }

func (e accessEntry) option() dashboard.Option {
	if e.isForWorkers() {
		return dashboard.WithQueueToken(e.token, e.queues...)
	}
	return dashboard.WithUserToken(e.token, e.user)
}

// accessEntries reads the access file, or else SAGA_DASHBOARD_ACCESS. An entry ends at a line's end or a semicolon. fullToken is the
// one from --token-file. The errors quote nothing, since any part of a mistyped entry may be a secret.
func (a *app) accessEntries(file, fullToken string) (entries []accessEntry, err error) {
	source, text := "SAGA_DASHBOARD_ACCESS", a.getenv("SAGA_DASHBOARD_ACCESS")
	if file != "" {
		source = "the access file"
		if text, err = readSecretLines(source, file); err != nil {
			return nil, err
		}
	}
	for i, line := range lineEnd.Split(text, -1) {
		for written := range strings.SplitSeq(comment.ReplaceAllString(line, ""), ";") {
			words := strings.Fields(written)
			if len(words) == 0 {
				continue
			}
			e, err := parseAccessEntry(words[0], words[1:])
			if err = cmp.Or(err, e.checkToken(entries, fullToken)); err != nil {
				return nil, invalid("%s, line %d: entry %d %w", source, i+1, len(entries)+1, err)
			}
			entries = append(entries, e)
		}
	}
	if cmp.Or(file, text) != "" && entries == nil { // the dashboard might otherwise be open to all
		return nil, invalid("%s has no token", source)
	}
	return entries, nil
}

// parseAccessEntry has no default for what a token may do, so that a mistyped read-only never gives more.
func parseAccessEntry(token string, words []string) (e accessEntry, err error) {
	e.token = token
	if len(words) == 1 && strings.HasPrefix(words[0], "queues=") {
		e.queues = strings.Split(strings.TrimPrefix(words[0], "queues="), ",")
		for i, queue := range e.queues {
			if history.CheckLabel("", queue) != nil {
				return e, fmt.Errorf("has a queue, number %d, whose name is empty, too long or not printable", i+1)
			}
		}
		return e, nil
	}
	named := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "name=") })
	if len(words) != 2 || named < 0 {
		return e, errors.New("is not " + entryForms)
	}
	if e.user.Name = strings.TrimPrefix(words[named], "name="); history.CheckLabel("", e.user.Name) != nil {
		return e, errors.New("has a name that is empty, too long, not printable or not UTF-8, or that has a comma")
	}
	e.user.May, err = parseRights(words[1-named])
	return e, err
}

func parseRights(word string) (may []dashboard.Action, err error) {
	list, isList := strings.CutPrefix(word, "may=")
	switch {
	case word == "read-only":
		return nil, nil
	case !isList:
		return nil, errors.New("is not " + entryForms)
	case list == "all":
		return dashboard.Actions(), nil
	}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(dashboard.Actions(), dashboard.Action(name)) {
			return nil, fmt.Errorf("has an action, number %d, that is none of %v", len(may)+1, dashboard.Actions())
		}
		may = append(may, dashboard.Action(name))
	}
	return may, nil
}

// checkToken lets only a worker's token be repeated, which adds to its queues.
func (e accessEntry) checkToken(earlier []accessEntry, fullToken string) error {
	same := slices.IndexFunc(earlier, func(o accessEntry) bool { return o.token == e.token })
	switch {
	case len(e.token) < minTokenLength:
		return fmt.Errorf("has a token of %d bytes, which needs at least %d; openssl rand -hex 16 makes one", len(e.token), minTokenLength)
	case e.token == fullToken:
		return errors.New("has the token that may do everything; give it one of its own")
	case same >= 0 && (!e.isForWorkers() || !earlier[same].isForWorkers()):
		return fmt.Errorf("has the token of entry %d; give it one of its own", same+1)
	}
	return nil
}
