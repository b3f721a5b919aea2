// Package outside has only tests. They use this module as an application does, from a module outside the checkout,
// and must import nothing of it but testdb, for an empty database.
package outside
