package bucket

import (
	"net/url"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// None is the setting for no cache, whatever the environment says.
const None = "none"

// Address names a cache: s3://BUCKET/PREFIX, with options as a query.
type Address struct {
	Bucket, Prefix string
	// Endpoint is the store's URL for the host, and RemoteEndpoint that for a remote, if it differs.
	Endpoint, RemoteEndpoint string
	Region, Profile          string
	// Addressing is "path" or "virtual". Empty is path for any store but Amazon's.
	Addressing string
}

// String returns the address without its options.
func (a Address) String() string { return strings.TrimSuffix("s3://"+a.Bucket+"/"+a.Prefix, "/") }

// Check refuses a setting that is not empty, [None] or an address.
func Check(setting string) error {
	if setting == "" || setting == None {
		return nil
	}
	_, err := ParseAddress(setting)
	return err
}

// ParseAddress reads an address. Its errors do not repeat one, which may hold a password.
func ParseAddress(text string) (Address, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "s3" || u.Host == "" || u.Fragment != "":
		return Address{}, badAddress("is not an s3:// URL", "write s3://BUCKET/PREFIX, or none")
	case u.User != nil:
		return Address{}, badAddress("holds credentials, which a link would store",
			"give them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in a profile")
	case u.Port() != "":
		return Address{}, badAddress("has a port in place of a bucket", "write s3://BUCKET/PREFIX?endpoint=https://HOST:PORT")
	}
	a := Address{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	options := map[string]*string{
		"endpoint": &a.Endpoint, "remote_endpoint": &a.RemoteEndpoint,
		"region": &a.Region, "profile": &a.Profile, "addressing": &a.Addressing,
	}
	const known = "its options are endpoint, remote_endpoint, region, profile and addressing, joined by &"
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return a, badAddress("has malformed options", known)
	}
	for name := range query {
		if options[name] == nil {
			return a, badAddress("has no option "+quote.Name(name), known)
		}
		*options[name] = query.Get(name)
	}
	if !validEndpoint(a.Endpoint) || !validEndpoint(a.RemoteEndpoint) {
		return a, badAddress("has an endpoint that is no plain URL", "write it as https://HOST or http://HOST:PORT")
	}
	if a.Addressing != "" && a.Addressing != "path" && a.Addressing != "virtual" {
		return a, badAddress("has an unknown kind of addressing", "use path or virtual")
	}
	return a, nil
}

func validEndpoint(text string) bool {
	u, err := url.Parse(text)
	return text == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}

func badAddress(what, next string) error {
	return fault.New(fault.Usage, "usage", "the cache's address "+what, next)
}
