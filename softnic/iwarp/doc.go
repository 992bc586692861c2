// Package iwarp is the NIC's two iWARP transports. They share one implementation of DDP and RDMAP, and differ in what
// carries its segments.
//
// [NewTCP] is standard iWARP: RC queue pairs, each on a TCP connection with MPA. It talks to iWARP cards and to Linux's
// SoftiWARP, and runs where UDP is blocked.
//
// [NewUDP] is Verbena's datagram form: RC and RD queue pairs on the NIC's own loss recovery, and UD with long messages and
// Write-Record.
//
//	link, err := udp.Listen(addr)
//	...
//	device, err := softnic.Open(iwarp.NewUDP(link, iwarp.UDPConfig{Key: key}), host.System{})
package iwarp
