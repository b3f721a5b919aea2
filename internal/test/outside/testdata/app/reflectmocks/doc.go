// Package reflectmocks gets the output of mockgen's reflect mode. It must exist for go mod tidy, which runs first.
package reflectmocks
