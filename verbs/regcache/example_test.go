package regcache_test

import (
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/regcache"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// One registration serves a buffer and then a part of it, each with a key of its own.
func Example() {
	link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	device := must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
	defer device.Close()
	cache := must(regcache.New(device, must(device.AllocPD()), regcache.Config{}))
	defer cache.Close()

	buf := make([]byte, 1<<20)
	for _, part := range [][]byte{buf, buf[:1000]} {
		key := must(cache.Acquire(part, verbs.RemoteRead, nil))
		cache.Release(key) // once the peer has read it
	}
	fmt.Println(cache.Counters().Misses, "miss,", cache.Counters().Hits, "hit")
	// Output: 1 miss, 1 hit
}
