//go:build tools

// Package tools pins the programs that go generate runs. go.mod has a matching tool line for each.
package tools

import (
	_ "github.com/golang/mock/mockgen"
	_ "github.com/sagagen/saga/cmd/sagagen"
)
