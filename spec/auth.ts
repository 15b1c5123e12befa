import { branch, choice, group, oneOf, secret, text, type Schema } from "./fields.ts";

export const auth: Schema = oneOf(
  "Authentication",
  "How to sign in. Credentials go only to the origin of the base URL, or of the token URL.",
  { type: "bearer", token: "${HIGHWATER_TOKEN}" },
  [
    branch("none", "None", "The API is open."),
    branch(
      "bearer",
      "Bearer token",
      "Sends Authorization: Bearer and the token.",
      { token: secret("Token", "The token, without the word Bearer.", "${HIGHWATER_TOKEN}") },
      ["token"],
    ),
    branch(
      "basic",
      "User name and password",
      "HTTP Basic authentication.",
      {
        username: secret("User name", "The user name. Some APIs take their key here.", "reader"),
        password: secret("Password", "The password, if the API wants one.", "${HIGHWATER_PASSWORD}"),
      },
      ["username"],
    ),
    branch(
      "api_key",
      "API key",
      "Sends a key in a header or a query parameter.",
      {
        in: choice("Send in", "Where the key goes. The default is header.", ["header", "query"]),
        name: text("Name", "The name of the header or parameter.", "X-API-Key"),
        value: secret("Key", "The key, with any prefix that the API wants.", "${HIGHWATER_API_KEY}"),
      },
      ["name", "value"],
    ),
    branch(
      "oauth2",
      "OAuth 2",
      "Uses the refresh token if there is one, and client credentials otherwise.",
      {
        token_url: text("Token URL", "Where access tokens are issued.", "https://login.example.com/oauth/token"),
        client_id: secret("Client ID", "The application's identifier.", "${HIGHWATER_CLIENT_ID}"),
        client_secret: secret("Client secret", "The application's secret.", "${HIGHWATER_CLIENT_SECRET}"),
        refresh_token: secret(
          "Refresh token",
          "Saved anew whenever the server rotates it.",
          "${HIGHWATER_REFRESH_TOKEN}",
        ),
        access_token: secret("Access token", "Used until the API refuses it.", "${HIGHWATER_ACCESS_TOKEN}"),
        scope: text("Scope", "The scopes to ask for, separated by spaces.", "orders.read"),
      },
      ["token_url", "client_id", "client_secret"],
    ),
  ],
);

export const secretHeader: Schema = group(
  "Second secret header",
  "One more secret header, for APIs that want two credentials.",
  { name: "X-Application-Key", value: "${HIGHWATER_APPLICATION_KEY}" },
  {
    name: text("Name", "The header's name.", "X-Application-Key"),
    value: secret("Value", "The header's value.", "${HIGHWATER_APPLICATION_KEY}"),
  },
);
