// Package deploy deploys edits to a workflow over its unfinished instances, and checks that each edit is either safe or is
// caught both by "sagagen breaking" and at run time. Its table of edits is the one in docs/deployments.md.
//
// It has only tests. They use the generator and the runtime as a program outside this module would.
package deploy
