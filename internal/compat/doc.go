// Package compat tests the two promises: that programs keep working, and that data keeps opening. It has only tests.
//
// testdata has a folder for each version of the stored format, with a program and its generated code, SQLite files, MySQL dumps
// and exported histories, all as that version wrote them. The tests restore each database, check what its instances show, and
// finish them. A folder never changes once its version is released, and a test checks its digest.
//
// Each version also stores the situations of the earlier programs again. So the files named v1 run version 1's program on the
// databases of every version, and those named v2 have what version 2 has added. The tests whose names begin with TestRecord bring
// new databases to the same states. With -record they store them, but only in the current version's folder:
//
//	scripts/test ./internal/compat -run Record -record
//
// scripts/api keeps the exported API of version 1 in testdata/api, and what version 2 has added to it in testdata/v2/api.
//
// The package stays outside internal/test, unlike the other packages that only test. The errors stored by each format name their
// type by its import path, which is under this folder, so the recorded data would not match the program if the folder moved.
package compat
