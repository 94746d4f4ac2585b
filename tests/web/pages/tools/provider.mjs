// A real OpenID Connect provider on loopback. It prints its issuer, then reads the client's redirect address.
// Any login is accepted: "SUBJECT ADDRESS" has that address verified, and "SUBJECT ADDRESS no" unverified.
import { createServer } from "node:http";
import { once } from "node:events";
import { pathToFileURL } from "node:url";

const { default: Provider } = await import(pathToFileURL(process.argv[2]));
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);

const [redirect] = await once(process.stdin, "data");
const provider = new Provider(issuer, {
  clients: [{ client_id: "paraph", client_secret: process.env.CLIENT_SECRET, redirect_uris: [`${redirect}`.trim()] }],
  claims: { email: ["email", "email_verified"] },
  pkce: { required: () => true },
  findAccount: (_, login) => {
    const [, email, unverified] = login.split(" ");
    return { accountId: login, claims: () => ({ sub: login, email, email_verified: !unverified }) };
  },
});
server.on("request", provider.callback());
console.log("ready");
process.stdin.on("end", () => process.exit());
