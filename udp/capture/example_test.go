package capture_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/gopacket/gopacket/pcapgo"

	"github.com/verbena-mpi/verbena/udp/capture"
)

// A payload gets headers of IP and UDP, in a file that any reader of pcapng takes. Package softnic shows a [Recorder].
func ExampleWriter() {
	var file bytes.Buffer
	w := capture.NewWriter(&file)
	src, dst := netip.MustParseAddrPort("192.0.2.1:5000"), netip.MustParseAddrPort("192.0.2.2:5000")
	w.AddRank(0, src)
	packet := capture.Packet{Time: time.Now(), Protocol: capture.UDP, Src: src, Dst: dst, Data: []byte("hello")}
	if err := errors.Join(w.Write(&packet), w.Flush()); err != nil {
		log.Fatal(err)
	}

	r, err := pcapgo.NewNgReader(&file, pcapgo.DefaultNgReaderOptions)
	if err != nil {
		log.Fatal(err)
	}
	frame, _, err := r.ReadPacketData()
	fmt.Println(r.LinkType(), len(frame), err)
	// Output: Raw 33 <nil>
}
