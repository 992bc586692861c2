// Package mpi is the Message Passing Interface for Go, over Verbena's own RDMA NIC.
//
// A program calls [Run], and `verbena run -n N PROGRAM` starts N copies of it, called ranks. They exchange slices with
// [Send] and [Recv], and compute together with collectives such as [Allreduce]. Each operation has a form that returns a
// [Request] at once; the NIC then finishes it while the program computes.
//
// Elements may be of any type without pointers, and counts come from the slices. Every call is safe from any goroutine.
// Semantics follow MPI 4.1. Once a blocking call has returned, for any reason, nothing touches its buffers.
package mpi
