package sqlstore

import (
	"encoding/hex"
	"strconv"
	"strings"
)

const (
	// maxTerms keeps a list of keys short enough that MySQL's planner does not give up on the index.
	maxTerms = 1000
	// maxBranches keeps ORs and UNIONs within SQLite's limits.
	maxBranches = 200
	// unlimited ends a SELECT that wants all its rows, whatever the session's sql_select_limit.
	unlimited = " LIMIT 9223372036854775807"
)

// blob returns a literal for any bytes.
func blob(s string) string { return "x'" + hex.EncodeToString([]byte(s)) + "'" }

func blobs(list []string) []string {
	literals := make([]string, len(list))
	for i, s := range list {
		literals[i] = blob(s)
	}
	return literals
}

func number[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// tuple builds one row of a VALUES clause. Every value has a comma before it, and the first comma is dropped at the end.
type tuple []byte

func (t tuple) bytes(b []byte) tuple {
	return append(hex.AppendEncode(append(t, ",x'"...), b), '\'')
}

func (t tuple) text(s string) tuple { return t.bytes([]byte(s)) }

func (t tuple) numbers(list ...int64) tuple {
	for _, n := range list {
		t = strconv.AppendInt(append(t, ','), n, 10)
	}
	return t
}

// appendTo adds the tuple to the text of a statement.
func (t tuple) appendTo(text []byte) []byte { return append(append(append(text, '('), t[1:]...), ')') }

func (t tuple) String() string { return "(" + string(t[1:]) + ")" }

// unionOfPages returns statements for the rows of all the branches, each of which has an ORDER BY and a LIMIT inside it. Vitess
// cannot always plan a UNION of those, so it gets a statement for each.
func (b *Backend) unionOfPages(branches []string) (statements []string) {
	if !b.Sharded {
		return b.spread("", branches, " UNION ALL ", unlimited)
	}
	for _, branch := range branches {
		statements = append(statements, branch+unlimited)
	}
	return statements
}

// spread returns as few statements as hold all the terms, each between head and tail. It returns none for no terms.
func (b *Backend) spread(head string, terms []string, separator, tail string) (statements []string) {
	most := maxTerms
	if separator != "," {
		most = maxBranches
	}
	for len(terms) > 0 {
		// A statement takes at least one term, and then as many as fit.
		n, size := 1, len(head)+len(terms[0])+len(tail)
		for n < min(len(terms), most) && size+len(separator)+len(terms[n]) <= b.MaxStatement {
			size += len(separator) + len(terms[n])
			n++
		}
		statements, terms = append(statements, head+strings.Join(terms[:n], separator)+tail), terms[n:]
	}
	return statements
}
