package recovery_test

import (
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/udp/recovery"
)

// Of eight packets, the receiver takes two and holds the five that follow a gap.
func ExampleSender() {
	s := recovery.NewSender(recovery.SenderConfig{Window: 64, Controller: recovery.Fixed(64).New(), Patience: time.Minute})
	for range 8 {
		s.Send(false)
	}
	s.Stamp(0)

	now := 100 * time.Microsecond
	s.Ack(now, 2, []byte{0b111110})
	s.Update(now)
	lost, ok := s.NextLost()
	fmt.Println(lost, ok)

	s.Resend(now, lost, lost+1)
	s.Ack(2*now, 8, nil)
	fmt.Println(s.Oldest())
	// Output:
	// 2 true
	// 8
}
