package codec

import (
	"reflect"
	"testing"
	"time"

	"github.com/sow/sow/manifest"
)

type letter struct {
	Urgent  bool
	Subject string
	Body    []byte
	Hash    manifest.Hash
	Wait    time.Duration
	Pages   []page
	Files   Paths
	Moves   []manifest.Move
	Entries []manifest.Entry
}

type page struct{ Number uint8 }

func (p *page) Valid() bool { return p.Number != 13 }

func TestAMessageIsItsFields(t *testing.T) {
	sent := letter{
		Urgent: true, Subject: "s", Body: []byte("b"), Hash: manifest.Hash{1}, Wait: time.Hour, Pages: []page{{1}, {255}},
		Files: Paths{"a/b", "a/c"}, Moves: []manifest.Move{{From: "a", To: "b"}}, Entries: []manifest.Entry{{Kind: manifest.Dir}},
	}
	data := Append(nil, Message(&sent))
	got := letter{Pages: []page{{7}, {8}, {9}}}
	if err := Decode(data, Message(&got)); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	for size := range data {
		if Decode(data[:size], Message(new(letter))) == nil {
			t.Errorf("the first %d bytes pass for the whole", size)
		}
	}
}

func TestAMessageIsCheckedAsItIsDecoded(t *testing.T) {
	for name, test := range map[string]struct{ sent, into any }{
		"a negative number":        {&letter{Wait: -1}, new(letter)},
		"an invalid item":          {&letter{Pages: []page{{13}}}, new(letter)},
		"a path that climbs":       {&letter{Files: Paths{"../a"}}, new(letter)},
		"past an unsigned type":    {new(256), new(uint8)},
		"past a signed type":       {new(128), new(int8)},
		"a list that is not there": {new(1 << 20), new([]page)},
	} {
		if Decode(Append(nil, Message(test.sent)), Message(test.into)) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
