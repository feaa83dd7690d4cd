package link

// Credentials reach a provider's API, in place of what the environment holds.
// sow never stores them, and sends them nowhere but to that API.
type Credentials struct {
	// Token replaces SPRITES_TOKEN.
	Token string `json:"token,omitempty"`
	// APIURL replaces SPRITES_API_URL.
	APIURL string `json:"api_url,omitempty"`
}

// String hides the credentials from logs.
func (Credentials) String() string { return "[credentials]" }
