package gitsync

import "context"

// ForecastPush returns the guidance that a push would give for diverged histories, or else nil. It sends nothing.
func (l *Link) ForecastPush(ctx context.Context) (*Push, error) {
	if verdict, err := l.Forecast(ctx); err != nil || !verdict.Diverged {
		return nil, err
	}
	p := l.newPush(ctx, PushOptions{})
	p.relate(&pushLeg{pair: l.openPair(p.task, l.Local.Repos[0])})
	return p, p.Err()
}

// ForecastPull is ForecastPush for a pull. It fetches the remote's objects, and moves no ref.
func (l *Link) ForecastPull(ctx context.Context) (*Pull, error) {
	if verdict, err := l.Forecast(ctx); err != nil || !verdict.Diverged {
		return nil, err
	}
	p := &Pull{Guidance: newGuidance(ctx), link: l}
	pair := l.openPair(p.task, l.Local.Repos[0])
	p.relate(pair, pair.fetchObjects(order{}))
	return p, p.Err()
}
