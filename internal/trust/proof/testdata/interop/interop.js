// A second implementation of edition 1.0 proofs, for interop_test.go.
// Usage: node interop.js sign|verify, with the request as JSON on standard input.
import { json } from "node:stream/consumers";
import canonicalize from "canonicalize";
import { FlattenedSign, exportJWK, flattenedVerify, generateKeyPair, importJWK } from "jose";

const alg = "EdDSA";

function payloadOf({ proof, signature, ...signed }) {
  return Buffer.from(canonicalize(signed));
}

// Signs each document with a new key, and returns them with the key document.
async function sign({ documents, origin, issued_at, expires_at }) {
  const fay_id = "org_interop";
  const kid = `${fay_id}#js`;
  const { publicKey, privateKey } = await generateKeyPair(alg);
  for (const document of documents) {
    Object.assign(document.provider, { fay_id, url: origin });
    const jws = await new FlattenedSign(payloadOf(document)).setProtectedHeader({ alg, kid }).sign(privateKey);
    document.proof = { alg, kid, issued_at, expires_at, jws: `${jws.protected}..${jws.signature}` };
  }
  const key = { kid, ...(await exportJWK(publicKey)) };
  return { documents, keys: { fay_id, origin, keys: [key], updated_at: issued_at } };
}

// Returns, for each document, "ok" or the code of jose's error.
function verify({ documents, keys }) {
  return Promise.all(documents.map(async (document) => {
    const { kid, jws } = document.proof;
    const [header, , signature] = jws.split(".");
    const key = await importJWK(keys.keys.find((k) => k.kid === kid), alg);
    const payload = payloadOf(document).toString("base64url");
    return flattenedVerify({ protected: header, payload, signature }, key, { algorithms: [alg] })
      .then(() => "ok", (error) => error.code);
  }));
}

const command = { sign, verify }[process.argv[2]];
console.log(JSON.stringify(await command(await json(process.stdin))));
