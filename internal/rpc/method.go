package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
)

type params = map[string]json.RawMessage

// Method is one row of [Methods].
type Method struct {
	Name, Doc      string
	Params, Result reflect.Type
	// OnLink means that it also takes "link", the number that open returned.
	OnLink bool
	// Required names the params that must be given. The SDKs take them by position.
	Required []string
	// Custom means that the SDKs wrap it by hand, and only its types are generated.
	Custom bool

	run func(context.Context, *server, params) (any, error)
}

// None is the params of a method that takes none, and the result of one that returns nothing.
type None struct{}

func (m Method) custom() Method {
	m.Custom = true
	return m
}

// onServer makes a method of a function that needs the server.
func onServer[P, R any](name, doc string, f func(*server, context.Context, P) (R, error), required ...string) Method {
	m := Method{Name: name, Doc: doc, Params: reflect.TypeFor[P](), Result: reflect.TypeFor[R](), Required: required}
	m.run = func(ctx context.Context, s *server, given params) (any, error) {
		for _, key := range required {
			if given[key] == nil || string(given[key]) == "null" {
				return nil, invalidParams(name, fmt.Errorf("%s is missing", key))
			}
		}
		var options P
		if err := shape.Decode(given, &options, requestHandles{handles{ctx, s.client.callStream}, s.client}); err != nil {
			return nil, invalidParams(name, err)
		}
		return f(s, ctx, options)
	}
	return m
}

// unlinked makes a method of a function that needs no open link.
func unlinked[P, R any](name, doc string, f func(context.Context, P) (R, error), required ...string) Method {
	return onServer(name, doc, func(_ *server, ctx context.Context, o P) (R, error) { return f(ctx, o) }, required...)
}

// onLink makes a method of a function of an open link.
func onLink[P, R any](name, doc string, f func(context.Context, *link.Link, P) (R, error), required ...string) Method {
	return onOpenLink(name, doc, func(ctx context.Context, l *openLink, o P) (R, error) { return f(ctx, l.Link, o) }, required...)
}

// onOpenLink is onLink for a function that needs what the server knows of the link.
func onOpenLink[P, R any](name, doc string, f func(context.Context, *openLink, P) (R, error), required ...string) Method {
	m := unlinked[P, R](name, doc, nil, required...)
	m.OnLink = true
	m.run = func(ctx context.Context, s *server, given params) (any, error) {
		var number int64
		if json.Unmarshal(given["link"], &number) != nil {
			return nil, invalidParams(name, errors.New("link must be the number that open returned"))
		}
		delete(given, "link")
		return s.links.use(ctx, number, func(ctx context.Context, l *openLink) (any, error) {
			bound := func(ctx context.Context, o P) (R, error) { return f(ctx, l, o) }
			return unlinked(name, doc, bound, required...).run(ctx, s, given)
		})
	}
	return m
}

func invalidParams(method string, err error) error {
	return protocolError(codeInvalidParams, "usage", "in the options of "+method+", "+err.Error(), "correct the call")
}
