// Package browser has only tests. They use the dashboard through a headless Chromium, as an operator does, and must not
// know its insides. It is a module of its own, so that the library does not depend on a browser's driver.
//
// The browser is the program that SAGA_TEST_CHROMIUM names, or else chromium on PATH. Without one the tests fail.
package browser
