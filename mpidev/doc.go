// Package mpidev is the MPI device: matched messages and collectives, in bytes, over any [verbs.Device].
//
// All of its work is done by handlers inside the NIC's engine, under the engine's lock, so a transfer or a collective
// goes on while the program computes. It has no global state, and goroutines only for the handlers of active messages.
// Every method is safe from any goroutine.
//
// # Embedding
//
// A runtime can use the device without package mpi or a launcher. It calls [Open] with a NIC and no job, gives
// [Device.Address] to others by means of its own, and calls [Device.AddPeer] with theirs. Such a peer is a guest. Its handle
// is a number that is never used again, and is its rank in [Device.Mailbox]. [Device.NextEvent] says when guests come and go.
package mpidev
