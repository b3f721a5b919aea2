// Package sourcemocks gets the output of mockgen's source mode. It must exist for go mod tidy, which runs first.
package sourcemocks
