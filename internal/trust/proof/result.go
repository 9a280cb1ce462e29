package proof

import "fmt"

// Reason says why a document is not verified.
type Reason string

// Reasons that concern the document itself, or getting it. They are the protocol's error codes.
const (
	ValidationError     Reason = "VALIDATION_ERROR"
	VersionIncompatible Reason = "VERSION_INCOMPATIBLE"
	AuthRequired        Reason = "AUTH_REQUIRED"
	PermissionDenied    Reason = "PERMISSION_DENIED"
	SkillNotFound       Reason = "SKILL_NOT_FOUND"
	EndpointUnreachable Reason = "ENDPOINT_UNREACHABLE"
)

// Reasons that concern the proof, in the order in which they are checked.
const (
	MissingProof         Reason = "MISSING_PROOF"
	MissingProviderFayID Reason = "MISSING_PROVIDER_FAY_ID"
	InvalidProviderFayID Reason = "INVALID_PROVIDER_FAY_ID"
	KIDProviderMismatch  Reason = "KID_PROVIDER_MISMATCH"
	InvalidTimestamps    Reason = "INVALID_TIMESTAMPS"
	NotYetValid          Reason = "PROOF_NOT_YET_VALID"
	Expired              Reason = "PROOF_EXPIRED"
	MissingFayIDDocument Reason = "MISSING_FAYID_DOCUMENT"
	FayIDSubjectMismatch Reason = "FAYID_SUBJECT_MISMATCH"
	OriginMismatch       Reason = "ORIGIN_MISMATCH"
	KeyNotFound          Reason = "KEY_NOT_FOUND"
	KeyRevoked           Reason = "KEY_REVOKED"
	KeyExpired           Reason = "KEY_EXPIRED"
	MalformedJWS         Reason = "MALFORMED_JWS"
	InvalidJWSHeader     Reason = "INVALID_JWS_HEADER"
	InvalidJWSSignature  Reason = "INVALID_JWS_SIGNATURE"
)

// Result is the verdict on one document.
type Result struct {
	Verified bool   `json:"verified"`
	Reason   Reason `json:"reason,omitzero"`
	Detail   string `json:"detail,omitzero"` // for people
}

func failed(reason Reason, format string, args ...any) Result {
	return Result{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}
