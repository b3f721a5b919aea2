// Package mocks has gomock mocks of the runtime's interfaces, for github.com/golang/mock.
package mocks

//go:generate go tool mockgen -destination runtime.go -package mocks github.com/sagagen/saga/runtime Client,Observer
