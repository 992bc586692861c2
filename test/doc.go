// Package test holds the tests of the module as a whole. Its subdirectories test the wire and whole jobs.
package test
