package report

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func timed(name string, seconds ...float64) Entry {
	entry := Entry{Name: name}
	for _, s := range seconds {
		entry.Runs = append(entry.Runs, Sample{Time: s})
	}
	return entry
}

func TestJudge(t *testing.T) {
	broken := timed("broken", 0.1)
	broken.Failure = "the trees differ"
	row := Row{Entries: []Entry{timed("sow", 9, 1, 2), timed("rsync", 5, 3), timed("tar", 3), broken}}
	for name, test := range map[string]struct {
		target      Target
		judged, met bool
	}{
		"at the limit":   {Target{Metric: Time, Peers: []string{"rsync"}, Factor: 0.5}, true, true},
		"best of peers":  {Target{Metric: Time, Peers: []string{"rsync", "tar", "absent"}, Factor: 0.5}, true, false},
		"with slack":     {Target{Metric: Time, Peers: []string{"tar"}, Factor: 0.5, Slack: 0.5}, true, true},
		"absolute":       {Target{Metric: Time, Slack: 1.9}, true, false},
		"failed peer":    {Target{Metric: Time, Peers: []string{"broken"}, Factor: 100}, false, false},
		"missing metric": {Target{Metric: Bytes, Slack: 1}, false, false},
	} {
		verdict, judged := row.Judge(test.target)
		if judged != test.judged || judged && verdict.Met() != test.met {
			t.Errorf("%s: got %+v, judged %v", name, verdict, judged)
		}
	}
}

func TestPercentile(t *testing.T) {
	var values []float64
	for i := 200; i > 0; i-- {
		values = append(values, float64(i))
	}
	if median, p99 := Percentile(values, 50), Percentile(values, 99); median != 100 || p99 != 198 {
		t.Errorf("median %v, p99 %v", median, p99)
	}
}

func TestLaterResultsReplaceOnlyTheirOwnEntries(t *testing.T) {
	path := filepath.Join(t.TempDir(), "first.json")
	data, _ := json.Marshal(Results{Machines: []string{"m"}, Rows: []Row{{Name: "a", Entries: []Entry{timed("sow", 2), timed("rsync", 4)}}}})
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	got.Merge(Results{Machines: []string{"m"}, Rows: []Row{{Name: "b"}, {Name: "a", Entries: []Entry{timed("sow", 1)}}}})
	want := Results{Machines: []string{"m"}, Rows: []Row{{Name: "a", Entries: []Entry{timed("sow", 1), timed("rsync", 4)}}, {Name: "b"}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRendering(t *testing.T) {
	row := Row{
		Name: "seed", Title: "Seed a|b <c>",
		Targets: []Target{{Text: "5x rsync", Metric: Time, Peers: []string{"rsync"}, Factor: 0.2}},
		Entries: []Entry{timed("sow", 0.5), timed("rsync", 2), {Name: "tar", Failure: "bad\n\x1b[2J"}},
	}
	results := Results{Rows: []Row{row}}
	for _, table := range []string{row.Text(), results.Markdown()} {
		for _, want := range []string{"4.00x", "MISSED: 5x rsync (500 ms, limit 400 ms)", "FAILED: bad "} {
			if !strings.Contains(table, want) || strings.Contains(table, "\x1b") {
				t.Errorf("want %q and no escape character in:\n%s", want, table)
			}
		}
	}
	if !strings.Contains(results.Markdown(), `| Seed a\|b \<c> | sow |`) {
		t.Errorf("title not escaped:\n%s", results.Markdown())
	}

	var chart struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(results.SVG()), &chart); err != nil {
		t.Fatal(err)
	}
	if len(chart.Bars) != 3 || chart.Bars[1].Width != longestBar || chart.Bars[0].Width != longestBar/4 || chart.Bars[2].Width != 0 {
		t.Errorf("bars: %+v", chart.Bars)
	}
}
