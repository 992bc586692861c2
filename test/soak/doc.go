// Package soak runs jobs between test hosts for as long as its flag -length says, under loss, failing links, stopped ranks
// and garbage collection. They must lose nothing and leak nothing.
package soak
