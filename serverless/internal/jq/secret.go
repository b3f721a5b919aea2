package jq

import (
	"errors"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// secretVariable is how SonataFlow reads a secret that is not declared.
const secretVariable = "$SECRET"

var errUnnamedSecret = errors.New(`$SECRET must be followed by the name of a secret, as in $SECRET.token or $SECRET."api-key"`)

// resolveSecrets turns each $SECRET.a.b into $SECRETS["a.b"], and returns the names. A secret is a string and has no
// fields, so all the keys that follow the variable belong to its name.
func resolveSecrets(s *Syntax) (names []string, err error) {
	for _, term := range s.secrets {
		var keys []string
		for _, suffix := range term.SuffixList {
			key := constantKeys(suffix.Index)
			if len(key) != 1 {
				break
			}
			keys = append(keys, key[0])
		}
		name := strings.Join(keys, ".")
		if name == "" {
			return nil, errUnnamedSecret
		}
		term.Func.Name = "$SECRETS"
		term.SuffixList = slices.Replace(term.SuffixList, 0, len(keys), &gojq.Suffix{Index: &gojq.Index{Name: name}})
		names = append(names, name)
	}
	return names, nil
}
