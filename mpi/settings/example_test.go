package settings_test

import (
	"flag"
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/mpi/settings"
)

// A program takes the launcher's flags itself.
func ExampleOptions() {
	var s settings.Settings
	flags := flag.NewFlagSet("solver", flag.ContinueOnError)
	for _, option := range settings.Options() {
		flags.Var(option.In(&s), option.Name, option.Usage)
	}
	if err := flags.Parse([]string{"--wire", "iwarp-tcp", "--ports", "50000-50099"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Wire, s.Ports.Low, s.Ports.High, s.Check())
	// Output: iwarp-tcp 50000 50099 <nil>
}
