package mpi

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"

	"github.com/verbena-mpi/verbena/mpi/settings"
)

// A place is where a rank finds itself.
type place struct {
	// Host is the same for ranks that have the same interfaces. Containers and network namespaces are hosts of their own.
	Host string
	// Names are those that a topology file may have for the host, the likeliest first. There is at least one.
	Names []string
	// Pool is the same for ranks that run on the same processors of one kernel, whatever their hosts.
	Pool       string
	Processors int
	Quota      quota `json:",omitzero"`
}

// A quota is why a rank may use fewer processors than its pool has.
type quota struct {
	Group    string // is the same for the ranks that share the quota
	PoolSize int
}

// maxAddressNames keeps a member within one value of PMI.
const maxAddressNames = 4

func findPlace() place {
	hostname, _ := os.Hostname() // without one, the other names must do
	addrs := someAddresses()
	// The first address tells apart virtual machines that were cloned while they ran. Later ones may come and go.
	p := place{Host: shortHash(networkStack(hostname), addrs[:min(len(addrs), 1)]), Pool: shortHash(processorPool(hostname))}
	if p.Processors = processors(); p.Processors < runtime.NumCPU() {
		p.Quota = quota{shortHash(controlGroup()), runtime.NumCPU()}
	}
	for _, name := range append([]string{os.Getenv(settings.EnvHost), os.Getenv("SLURMD_NODENAME"), hostname}, addrs...) {
		if name != "" && !slices.Contains(p.Names, name) {
			p.Names = append(p.Names, name)
		}
	}
	if p.Names == nil {
		p.Names = []string{"localhost"}
	}
	return p
}

func someAddresses() (texts []string) {
	addrs, _ := net.InterfaceAddrs() // a rank that needs them fails when it listens
	for _, a := range addrs {
		if subnet, ok := a.(*net.IPNet); ok && subnet.IP.IsGlobalUnicast() {
			texts = append(texts, subnet.IP.String())
		}
	}
	return texts[:min(len(texts), maxAddressNames)]
}

func shortHash(values ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, values...)))
}

// processors counts those that the process may use. Go's default GOMAXPROCS reflects both affinity and cgroup quota.
func processors() int {
	if os.Getenv("GOMAXPROCS") != "" {
		return runtime.NumCPU()
	}
	return min(runtime.GOMAXPROCS(0), runtime.NumCPU())
}
