package bucket

import (
	"net/url"
	"testing"
)

func FuzzAddress(f *testing.F) {
	f.Add("s3://bucket/a/b?endpoint=http://127.0.0.1:8333&addressing=path")
	f.Add("s3://key:password@bucket?remote_endpoint=https://key:password@store.example")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAddress(text)
		if err != nil {
			return
		}
		for _, endpoint := range []string{a.Endpoint, a.RemoteEndpoint} {
			if u, err := url.Parse(endpoint); err != nil || u.User != nil || a.Bucket == "" {
				t.Errorf("accepted %+v", a)
			}
		}
	})
}
