// Package apps times the applications under examples on test hosts: with and without offload, and beside other programs.
package apps
