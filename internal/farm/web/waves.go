package web

import "github.com/dsfarm/dsfarm/internal/store/status"

var waveLooks = ranked([]entry[status.WaveState]{
	{status.WaveStalled, bad, "✕"}, {status.WaveUpdating, busy, "↑"}, {status.WaveBaking, busy, "◷"}, {status.WaveWaiting, idle, "…"}, {status.WaveDone, good, "✓"},
})

type waveRow struct {
	Name               string
	Look               look
	Available, Updated meter
}

func waveRows(waves status.Waves) (rows []waveRow) {
	for _, w := range waves.List {
		share := func(part int, t tone) meter { return meter{Part: part, Whole: w.Pods, Wanted: w.Pods, Tone: t} }
		rows = append(rows, waveRow{Name: w.Name, Look: waveLooks.of(w.State), Available: share(w.Available, good), Updated: share(w.Updated, busy)})
	}
	return rows
}
