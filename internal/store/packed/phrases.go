package packed

// phrases are known by their places, so none may be changed, moved or removed. There is room for 384.
// Each has at least four bytes, and starts with a quote, a comma or a brace.
var phrases = []string{
	// Log entries.
	`{"index":`, `,"event":"action.decided","at":"`, `,"event":"action.attempted","at":"`, `,"event":"action.concluded","at":"`,
	`,"event":"action.approved","at":"`, `,"event":"read.decided","at":"`, `,"event":"action.`, `,"event":"mission.step.`, `,"event":"`,
	`","at":"`, `","tenantId":"`, `","tenantId":"local`, `","actor":"`, `","runId":"run_`, `","actionDigest":"`, `","detail":{"tool":"`,
	`","detail":{"keyId":"key_`, `","detail":{"`, `","destination":"`, `","destination":"mcp://`, `","destination":"api://`,
	`","effect":"allow","decisionId":"rule:`, `","effect":"allow","decisionId":"default:read`, `","effect":"require_approval","decisionId":"`,
	`","effect":"`, `","decisionId":"`, `","policySnapshotId":"`, `","receipt":"`,
	// Receipts.
	`{"alg":"EdDSA","kid":"`, `","typ":"writ-receipt"}`, `{"version":"writ.receipt/v1","runId":"run_`, `","effectType":"`,
	`","effectType":"mcp.tool.call`, `","effectType":"connector.http.call`, `","effectType":"connector.`, `","tool":"`, `","proposer":"`,
	`","proposer":"local-agent`, `","actor":"local-agent`, `","owner":"`, `","decision":{"effect":"allow","decisionId":"rule:`,
	`","decision":{"effect":"require_approval","decisionId":"`, `","decision":{"effect":"`, `"},"approvals":[],"state":"SUCCEEDED","basis":"`,
	`"},"approvals":[],"state":"FAILED","basis":"`, `"},"approvals":[{"approver":"`, `","keyId":"key_`, `","method":"api-key`, `","method":"`,
	`","approvedAt":"`, `"}],"state":"SUCCEEDED","basis":"`, `","caveat":"The outcome is the runner's word: the call ran outside the gateway.`,
	`","caveat":"The failure is the server's word, and not proof that nothing changed.`, `","errorCode":"`, `","resultDigest":"`,
	`","compensates":"run_`, `","attemptedAt":"`, `","issuedAt":"`,
	// An action's progress.
	`{"version":`, `,"createdAt":"`, `","updatedAt":"`, `","history":[`, `,"asked":true`, `,"approvals":[{"approver":"`, `,"expiresAt":"`,
	`,"askers":[{"session":"`, `","openUntil":"`, `","told":"`, `,"attempt":{"startedAt":"`, `","node":"`, `","nonce":"`, `","call":"`,
	`","claim":"`, `","follows":"run_`, `","deadline":"`, `"},"outcome":{"basis":"reply","resultDigest":"`,
	`"},"outcome":{"basis":"runner","resultDigest":"`, `,"outcome":{"basis":"`, `","error":{"code":"`, `","message":"`,
	`","undo":{"effectType":"compensate.http.call","adapterVersion":"1.0.0","patch":{}}`,
	`","undo":{"effectType":"compensate.mcp.tool.call","adapterVersion":"1.0.0","patch":{}}`, `","undo":{"effectType":"compensate.`,
	`","adapterVersion":"`, `},"receipt":{"id":"`, `","logIndex":`,
	// Its proposal.
	`{"envelope":{"idempotencyKey":"`, `{"envelope":{"idempotencyKey":"call-`, `"},"digest":"`, `","trace":"`, `","session":"`,
	`","call":{"fingerprint":"`, `,"plan":{"spec":{"method":"`, `,"plan":{"spec":{"tool":"`, `,"plan":{"spec":{"`, `","definition":"`,
	`","base":"http`, `","path":"/`, `","shown":"http`, `","sendArgs":true`, `,"marker":"`, `,"lookupPath":"/`, `,"undo":{"method":"`,
	`","gone":true}`, `,"recipe":{"before":{"tool":"`, `","args":"{\"`, `","value":"`, `"},"after":"`, `","undo":{"tool":"`, `","when":"`,
	`,"before":`, `,"change":{"record":"`, `","before":"`, `","after":"`, `","sets":true}`, `},"preview":{"summary":"`, `","diff":"--- `,
	// What actions share, which one from before this form has in its proposal.
	`{"proposer":"`, `","proposerKey":"key_`, `","envelope":{"source":"`, `","package":"`, `","model":"`, `","idempotencyKey":"`,
	`","decision":{"effect":"allow","id":"rule:`, `","decision":{"effect":"require_approval","id":"`, `","reason":"`,
	`,"sender":"gateway","trigger":"`, `,"sender":"runner","trigger":"`, `,"sender":"relay","trigger":"`, `,"target":{"name":"`, `","id":"`,
	`","where":"`, `,"timeout":`, `,"settle":`, `,"escalateAfter":`, `,"canLookUp":`, `,"canUndo":`, `,"preview":{"summary":"`,
}
