package host_test

import (
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// nap uses only the host, and so works on a real one and in the simulator.
func nap(h host.Host, d time.Duration) {
	alarm, err := h.NewAlarm()
	if err != nil {
		panic(err)
	}
	defer alarm.Close()
	end := h.Now() + d
	for alarm.Set(end); h.Now() < end; {
		alarm.Sleep(nil)
	}
}

func Example() {
	nap(host.System{}, time.Millisecond)

	network := sim.New(sim.Config{})
	h := network.NewHost()
	h.Go(func() {
		nap(h, time.Minute)
		fmt.Println(h.Now())
	})
	fmt.Println(network.Run())
	// Output:
	// 1m0s
	// <nil>
}
