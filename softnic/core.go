package softnic

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/verbs"
)

// core is the engine as a transport sees it.
type core struct {
	e *engine
}

func (c core) Now() time.Duration                  { return c.e.Now() }
func (c core) Rand() *rand.Rand                    { return c.e.random }
func (c core) NewTimer(job verbs.Job) *timer.Timer { return c.e.laxTimers.New(job) }
func (c core) Dispatch()                           { c.e.dispatch() }

func (c core) Accept(service uint16, request verbs.ConnRequest) (transport.Conn, []byte, error) {
	l := c.e.listeners[service]
	if l == nil {
		return nil, nil, fmt.Errorf("nothing listens on service %d", service)
	}
	offered, data, err := l.accept(c.e, request)
	if err != nil {
		return nil, nil, err
	}
	q, err := c.e.ownQP(offered)
	if err != nil {
		return nil, nil, err
	}
	return q.conn, data, checkPrivateData(data)
}
