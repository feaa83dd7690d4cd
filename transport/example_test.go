package transport_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/sow/sow/transport"
)

func ExampleOutput() {
	// A path is this machine. "me@box:ws" or "docker://box/work" would run the script there.
	target, err := transport.ParseTarget("/srv/ws")
	if err != nil {
		log.Fatal(err)
	}
	remote, err := transport.New(target, transport.Options{})
	if err != nil {
		log.Fatal(err)
	}
	out, err := transport.Output(context.Background(), remote, "tr a-z A-Z", strings.NewReader("hello"))
	fmt.Println(string(out), err)
	// Output: HELLO <nil>
}
