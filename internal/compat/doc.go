// Package compat tests the two promises: that programs keep working, and that data keeps opening. It has only tests.
//
// testdata has a folder for each released format version, with a program and its generated code, SQLite files, MySQL dumps
// and exported histories, all as that version wrote them. A folder never changes once its version is released. A new
// version adds its own, and go test -run Record -record then writes that one's data. scripts/api keeps the exported API of
// version 1 in testdata/api, and what version 2 has added to it in testdata/v2/api.
//
// The package stays outside internal/test, unlike the other packages that only test. The errors stored by format 1 name their
// type by its import path, which is under this folder, so the recorded data would not match the program if the folder moved.
package compat
