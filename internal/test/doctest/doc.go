// Package doctest has only tests. They check that the manual quotes real code and that its links resolve, and must not
// know what any page says.
package doctest
