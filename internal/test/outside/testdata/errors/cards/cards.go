// Package cards has sentinels and no directives.
package cards

import "errors"

var (
	ErrImported = errors.New("imported")
	ErrUnlisted = errors.New("unlisted")
)

func IsUnlisted(err error) bool { return errors.Is(err, ErrUnlisted) }
