// Package compat tests the two promises: that programs keep working, and that data keeps opening. It has only tests.
//
// testdata has a folder for each format version, with a program and its generated code, a SQLite file, a MySQL dump and
// exported histories, all as that version wrote them. A folder never changes once its version is released; a new
// version adds its own. Until then, go test -run Record -record writes the data again.
package compat
