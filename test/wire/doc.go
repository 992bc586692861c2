// Package wire tests the bytes that the NIC sends and accepts. Its tests tap the simulated network, and read and write
// packets with package layers, which shares no code with the NIC.
package wire
