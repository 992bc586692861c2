// Package model tests the whole stack in the simulator. A seed gives an MPI program, a cluster and its faults, and every call
// must end with the data that a simple model predicts, or with an error that a fault explains.
//
//	go test ./test/model -run Seeds -seeds 0-99999   # a range, which goes on past failures
//	go test ./test/model -run Seeds -seeds 1234 -v   # one, with a journal of its calls
package model
