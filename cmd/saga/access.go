package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/history"
)

// limitedTokens returns an option for each token in the access file, or else in SAGA_DASHBOARD_ACCESS. An entry is a token
// followed by what it may do, and ends at a line's end or a semicolon. fullToken is the one that may do everything.
func (a *app) limitedTokens(file, fullToken string) (opts []dashboard.Option, err error) {
	source, text := "SAGA_DASHBOARD_ACCESS", a.getenv("SAGA_DASHBOARD_ACCESS")
	if file != "" {
		source = "the access file"
		if text, err = readSecret(source, file); err != nil {
			return nil, err
		}
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for entry := range strings.SplitSeq(line, ";") {
			if words := strings.Fields(entry); len(words) > 0 {
				option, err := parseLimitedToken(words[0], words[1:], fullToken)
				if err != nil {
					return nil, invalid("%s: entry %d %w", source, len(opts)+1, err)
				}
				opts = append(opts, option)
			}
		}
	}
	if cmp.Or(file, text) != "" && opts == nil { // the dashboard might otherwise be open to all
		return nil, invalid("%s has no token", source)
	}
	return opts, nil
}

// parseLimitedToken quotes nothing in its errors, since any part of a mistyped entry may be a secret.
func parseLimitedToken(token string, rights []string, fullToken string) (dashboard.Option, error) {
	switch {
	case len(rights) != 1 || !strings.HasPrefix(rights[0], "queues="):
		return nil, errors.New("is not TOKEN queues=NAME,NAME")
	case len(token) < minTokenLength:
		return nil, fmt.Errorf("has a token of %d bytes, which needs at least %d; openssl rand -hex 16 makes one", len(token), minTokenLength)
	case token == fullToken:
		return nil, errors.New("has the token that may do everything; give it one of its own")
	}
	queues := strings.Split(strings.TrimPrefix(rights[0], "queues="), ",")
	for i, queue := range queues {
		if history.CheckLabel("", queue) != nil {
			return nil, fmt.Errorf("has a queue, number %d, whose name is empty, too long or not printable", i+1)
		}
	}
	return dashboard.WithQueueToken(token, queues...), nil
}
