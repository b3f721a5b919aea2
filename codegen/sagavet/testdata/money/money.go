// Package money has types that another package stores.
package money

type Amount struct {
	Cents           int
	scale, rounding int
}

type Rate struct {
	Percent int
	basis   int
}
