package doctor

import "testing"

func TestAMachinesAnswersAreJudged(t *testing.T) {
	const df = "disk map auto 4% home 9000000 10 "
	for answer, want := range map[string]Check{
		"git git version 2.39.5 (Apple Git-154)": {Name: "git", Status: OK},
		"git git version 3.0.0":                  {Name: "git", Status: OK},
		"git git version 2.27.0":                 {Name: "git", Status: Warning},
		"git ":                                   {Name: "git", Status: Warning},
		df + "8000000 12% /my disk":              {Name: "disk", Status: OK},
		df + "100000 99% /":                      {Name: "disk", Status: Warning},
		df + "0 100% /":                          {Name: "disk", Status: Failed},
		"disk ":                                  {Name: "disk", Status: Warning},
		"watches 100000":                         {Name: "watch_limit", Status: OK},
		"watches 8192":                           {Name: "watch_limit", Status: Warning},
		"watches ":                               {Name: "watch_limit", Status: OK},
	} {
		s := side{report: new(Report), directories: 9000}
		s.checkMachine(parseMachine([]byte("Welcome!\n" + probeMark + answer + "\r\n")))
		var got Check
		for _, c := range s.report.Checks {
			if c.Name == want.Name {
				got = c
			}
		}
		if got.Status != want.Status || (got.Status == OK) != (got.Fix == "") {
			t.Errorf("%q: got %+v, want %s", answer, got, want.Status)
		}
	}
}
