package link

// The codes of notes about a cache. In each case the link has carried the content, so that only time was lost.
const (
	NoteCacheUnavailable = "cache_unavailable" // this machine could not read it, or write to it
	NoteCacheUnreachable = "cache_unreachable" // the remote could not download from it, or only slowly
	NoteCacheMissed      = "cache_missed"      // an object was gone, or its URL had expired
	NoteCacheDamaged     = "cache_damaged"     // an object was not what its name says
)

// The values of [Error.Code] from the commands that work on a cache itself.
const (
	CodeNoCache     = "no_cache"     // none is named
	CodeCacheFailed = "cache_failed" // the store could not be reached, or refused
)

// CacheAmount counts objects of a cache, and their size as they are stored.
type CacheAmount struct {
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

// Add counts one more object.
func (a *CacheAmount) Add(size int64) {
	a.Objects++
	a.Bytes += size
}

// CacheUse says what an operation did with a cache.
type CacheUse struct {
	// Address is s3://BUCKET/PREFIX.
	Address string `json:"address"`
	// Found is what the cache had already, and Uploaded what this machine added to it.
	Found    CacheAmount `json:"found"`
	Uploaded CacheAmount `json:"uploaded"`
	// Missing counts the objects that it lacks, and that no upload was tried for.
	Missing int `json:"missing"`
	// Downloaded is what the remote took from it, and verified.
	Downloaded CacheAmount `json:"downloaded"`
}
