package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
)

// A row is one piece of work that several tools race at.
type row struct {
	name, title string
	link        link
	corpus      *corpus.Corpus
	entrants    []entrant
	targets     []report.Target
}

// An entrant is one tool's way to do a row's work.
type entrant struct {
	name string
	tool *tool
	work work
	// onRequest marks a peer that is slow here and sets no target. It runs only
	// when -tools names it.
	onRequest bool
}

func race(w work, tools ...*tool) []entrant {
	var entrants []entrant
	for _, t := range tools {
		entrants = append(entrants, entrant{name: t.name, tool: t, work: w})
	}
	return entrants
}

func onRequest(w work, tools ...*tool) []entrant {
	entrants := race(w, tools...)
	for i := range entrants {
		entrants[i].onRequest = true
	}
	return entrants
}

// variant is sow at other work than the row's own, as a yardstick.
func variant(name string, w work) []entrant { return []entrant{{name: name, tool: sow, work: w}} }

func join(lists ...[]entrant) []entrant { return slices.Concat(lists...) }

func targets(list ...report.Target) []report.Target { return list }

// faster wants sow to be some times as fast as the best of the peers.
func faster(times float64, peers ...*tool) report.Target {
	var names []string
	for _, peer := range peers {
		names = append(names, peer.name)
	}
	text := fmt.Sprintf("%gx %s", times, names[0])
	if len(names) > 1 {
		text = fmt.Sprintf("%gx the best of %s", times, strings.Join(names, ", "))
	}
	return report.Target{Text: text, Metric: report.Time, Peers: names, Factor: 1 / times}
}

func ofRsyncBytes(percent float64) report.Target {
	text := fmt.Sprintf("%g%% of rsync's bytes", percent)
	return report.Target{Text: text, Metric: report.Bytes, Peers: []string{rsync.name}, Factor: percent / 100}
}

func atMost(text string, metric report.Metric, limit float64) report.Target {
	return report.Target{Text: text, Metric: metric, Slack: limit}
}

func inMemory(megabytes float64, others ...report.Target) []report.Target {
	return append(others,
		atMost("local memory", report.LocalMemory, megabytes*1e6),
		atMost("remote memory", report.RemoteMemory, megabytes*1e6))
}

func timesVariant(times float64, what string, metric report.Metric, name string) report.Target {
	return report.Target{Text: fmt.Sprintf("%s within %gx that of %s", what, times, name), Metric: metric, Peers: []string{name}, Factor: times}
}

var nearSSHBytes = report.Target{Text: "4 KB above ssh's own", Metric: report.Bytes, Peers: []string{bareSSH.name}, Factor: 1, Slack: 4000}

// mainRows run by default. Rows that share a pair are next to each other, so
// that it stays in the page cache.
func mainRows() []row {
	tarPipes := []*tool{tar, tarZstd, tarZstdLong}
	everyone := slices.Concat([]*tool{sow, rsync}, tarPipes, []*tool{unison, mutagen})
	syncers := func(w work) []entrant { return race(w, sow, rsync, unison, mutagen) }
	duel := func(w work) []entrant { return join(race(w, sow, rsync), onRequest(w, unison, mutagen)) }
	ssh := race(sshTrue, bareSSH)
	onLAN := targets(faster(1, tar))
	inImage := variant("sow-agent-in-image", seedToImage)

	rows := []row{
		{"seed-go-lan", "Seed go", lan, corpus.Go, join(race(seed, everyone...), inImage), onLAN},
		{"seed-go-wan", "Seed go", wan, corpus.Go, race(seed, everyone...), targets(faster(3, tar), faster(1.1, rsync))},
		{
			"seed-go-home", "Seed go", home, corpus.Go,
			join(race(seed, sow, rsync, tarZstdLong), onRequest(seed, tar, tarZstd, unison, mutagen)),
			targets(faster(1.2, rsync), faster(1, tarZstdLong)),
		},
		{"seed-go-packed", "Seed go after sow pack", wan, corpus.Go, join(race(seedAfterPack, sow), race(seed, rsync)), targets(faster(1.3, rsync))},
		{
			"seed-go-second", "Second workspace on the same remote", wan, corpus.Go,
			join(race(seedSecond, sow), race(seed, rsync)), targets(faster(3, rsync), ofRsyncBytes(2)),
		},
		{"seed-checkout", "Seed go as a git checkout", wan, corpus.GoCheckout, race(seed, sow, rsync), targets(faster(1.4, rsync), ofRsyncBytes(55))},
		{"nochange-checkout", "No change, go as a git checkout, push", wan, corpus.GoCheckout, race(carry(push, noChange), sow, rsync), targets(faster(2, rsync))},
		{
			"seed-linux-lan", "Seed linux", lan, corpus.Linux,
			join(race(seed, sow, rsync, tar, tarZstd), inImage, onRequest(seed, tarZstdLong, unison, mutagen)), inMemory(200, onLAN...),
		},
	}
	bothWays := func(build func(d direction) row) {
		for _, d := range []direction{push, pull} {
			r := build(d)
			r.name, r.title = r.name+"-"+string(d), r.title+", "+string(d)
			rows = append(rows, r)
		}
	}
	bothWays(func(d direction) row {
		return row{"nochange", "No change, linux", wan, corpus.Linux, join(syncers(carry(d, noChange)), ssh), inMemory(200, faster(4, rsync), nearSSHBytes)}
	})
	updateGain := map[direction]float64{push: 2.5, pull: 3}
	bothWays(func(d direction) row {
		return row{"update", "linux update", wan, corpus.Linux, syncers(carry(d, updateLinux)), inMemory(200, faster(updateGain[d], rsync), ofRsyncBytes(20))}
	})
	rows = append(rows,
		row{
			"rename", "Rename drivers/net", wan, corpus.Linux, syncers(carry(push, renaming("drivers/net"))),
			targets(faster(5, rsync), atMost("bytes", report.Bytes, 50e3)),
		},
		row{"rename-pull", "Rename drivers/net, pull", wan, corpus.Linux, race(carry(pull, renaming("drivers/net")), sow, rsync), nil},
		row{"mtimes", "Every mtime changed, linux", wan, corpus.Linux, join(duel(carry(push, touchAll)), ssh), targets(faster(20, rsync), nearSSHBytes)},
	)
	bothWays(func(d direction) row {
		return row{"watch", "Watch linux, save to arrival", wan, corpus.Linux, race(watch(d), sow, mutagen), inMemory(200,
			atMost("median", report.Time, 0.080), atMost("p99", report.P99, 0.200),
			atMost("local idle CPU", report.LocalIdle, 0.01), atMost("remote idle CPU", report.RemoteIdle, 0.01),
		)}
	})
	bothWays(func(d direction) row {
		return row{
			"blob", "100 insertions in 1 GiB", wan, corpus.Blob, duel(carry(d, seeded(corpus.InsertScattered))),
			inMemory(200, faster(1.5, rsync), ofRsyncBytes(50)),
		}
	})
	return rows
}

// otherRows cover the other commands, and inputs unlike source trees.
func otherRows() []row {
	const oneTarget, tenth = "sow-1-target", "sow-tenth"
	level := targets(faster(1, rsync))
	ssh := race(sshTrue, bareSSH)
	pushOf := func(change edit) []entrant { return race(carry(push, change), sow, rsync, unison, mutagen) }
	eightTargets := func(change edit) []entrant {
		return join(race(fanOut(8, change), sow), variant(oneTarget, fanOut(1, change)))
	}
	senderCPU := targets(timesVariant(2, "sender CPU", report.LocalCPU, oneTarget))
	growth := func(w work) []entrant {
		return join(race(w, sow), variant(tenth, part("0", w)), onRequest(w, rsync))
	}
	linear := inMemory(700, timesVariant(10, "time", report.Time, tenth), timesVariant(10, "local memory", report.LocalMemory, tenth))
	diff := review("true", "$SOW -C $LOCAL diff >diff.txt", "test -s diff.txt")
	local := link{name: "local", host: directHost}
	undo := review(sow.pull, "$SOW -C $LOCAL undo --quiet", "true")

	return []row{
		{"seed-linux-wan", "Seed linux", wan, corpus.Linux, race(seed, sow, rsync), inMemory(200, level...)},
		{"delete", "Delete drivers/net, push", wan, corpus.Linux, race(carry(push, removeDrivers), sow, rsync), level},
		{
			"watch-limit", "Watch linux past the limit on watches, save to arrival", wan, corpus.Linux, race(watch(push), sowPastTheLimit()),
			targets(atMost("median", report.Time, 2), atMost("local idle CPU", report.LocalIdle, 0.1)),
		},
		{
			"watch-monitor", "Watch linux with git's monitor, save to arrival", wan, corpus.Linux, race(watchWithMonitor(), sowWithMonitor()),
			targets(atMost("median", report.Time, 0.150)),
		},
		{"seed-web-lan", "Seed web", lan, corpus.Web, race(seed, sow, rsync, tar, tarZstd), level},
		{"seed-web-wan", "Seed web", wan, corpus.Web, race(seed, sow, rsync, tarZstdLong), level},
		{"small-seed", "Seed 20 files", wan, corpus.Small, race(seed, sow, rsync, tarZstd), nil},
		{"small-nochange", "No change, 20 files, push", wan, corpus.Small, join(pushOf(noChange), ssh), targets(report.Target{
			Text: "within 30 ms and a round trip of ssh", Metric: report.Time, Peers: []string{bareSSH.name}, Factor: 1, Slack: 0.030 + roundTrip.Seconds(),
		})},
		{"ignoring-seed-lan", "Seed a checkout with deep .gitignore files", lan, corpus.Ignoring, race(seed, sowIgnoring, rsyncIgnoring), level},
		{"ignoring-seed", "Seed a checkout with deep .gitignore files", wan, corpus.Ignoring, race(seed, sowIgnoring, rsyncIgnoring), level},
		{"ignoring-nochange", "No change, deep .gitignore files, push", wan, corpus.Ignoring, race(carry(push, noChange), sowIgnoring, rsyncIgnoring), level},
		{
			"ignoring-status", "status --local, deep .gitignore files", wan, corpus.Ignoring,
			join(race(onSynced("$SOW -C $LOCAL status --local"), sowIgnoring), race(gitStatus, git)), targets(faster(1, git)),
		},
		{"media-lan", "Seed 100 MB of media", lan, corpus.Media, race(seed, sow, rsync, tar), level},
		{"media-wan", "Seed 100 MB of media", wan, corpus.Media, race(seed, sow, rsync, tar), nil},
		{
			"database", "500 pages of a 256 MiB database, push", wan, corpus.Database, pushOf(seeded(corpus.RewritePages)),
			targets(faster(1.5, rsync), ofRsyncBytes(100)),
		},
		{"log", "1 MiB more of a 256 MiB log, push", wan, corpus.Log, pushOf(seeded(corpus.GrowLog)), level},
		{"edit", "100 edited files of go, push", wan, corpus.Go, pushOf(editSpread), level},
		{"diff", "diff of 100 remote edits in go", wan, corpus.Go, race(diff, sow), nil},
		{"undo", "undo of 100 pulled edits in go", wan, corpus.Go, race(undo, sow), nil},
		{"exec", "exec true in go", wan, corpus.Go, join(race(onSynced("$SOW -C $LOCAL exec -- true"), sow), ssh), nil},
		{
			"pack", "Pack go", lan, corpus.Go,
			join(race(pack(packDefault), sow), variant("sow-best", pack(packBest)), race(pack(packWithTar), tarZstd)), nil,
		},
		{"fanout-seed", "Seed go to 8 targets", lan, corpus.Go, eightTargets(nil), senderCPU},
		{"fanout-push", "100 edited files of go to 8 targets", lan, corpus.Go, eightTargets(editSpread), senderCPU},
		{"links-100", "One edit to 100 local links, 20 files", local, corpus.Small, race(manyLinks(100), sow), nil},
		{"links-400", "One edit to 400 local links, 20 files", local, corpus.Small, race(manyLinks(400), sow), nil},
		{"million-seed", "Seed a million files", lan, corpus.Million, growth(seed), linear},
		{"million-nochange", "No change, a million files, push", lan, corpus.Million, growth(carry(push, noChange)), linear},
	}
}

// userRows race on a directory of the user's.
func userRows(c *corpus.Corpus) []row {
	seeds := join(race(seed, sow, rsync, tarZstd), onRequest(seed, tar, tarZstdLong, unison, mutagen))
	carrying := func(d direction, change edit) []entrant { return race(carry(d, change), sow, rsync, unison, mutagen) }
	return []row{
		{"dir-seed-lan", "Seed your directory", lan, c, seeds, nil},
		{"dir-seed-wan", "Seed your directory", wan, c, seeds, nil},
		{"dir-nochange", "No change, your directory, push", wan, c, carrying(push, noChange), nil},
		{"dir-edit", "Edits all over your directory, push", wan, c, carrying(push, editSpread), nil},
	}
}
