// Package imports has only tests. They list the module's layers, and check that its packages import only in the direction that
// the layers allow. They read source files, and must not import any package of the module.
package imports
