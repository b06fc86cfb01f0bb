import type { Context } from 'hono';
import { html } from 'hono/html';
import type { ContentfulStatusCode } from 'hono/utils/http-status';

export const STYLE_PATH = '/auth/style.css';

/** The style is served as a file, because the Content Security Policy forbids inline styles. */
export const STYLE = `:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 36rem; margin: 20vh auto 0; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem }
`;

export interface Notice {
  title: string;
  message: string;
  link: { text: string; href: string };
}

/** Responds with a small page for someone who has no session. The `html` tag escapes every value. */
export async function showNotice(c: Context, status: ContentfulStatusCode, notice: Notice): Promise<Response> {
  const page = html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <link rel="icon" href="data:," />
        <link rel="stylesheet" href="${STYLE_PATH}" />
        <title>${notice.title} · Terrapulse</title>
      </head>
      <body>
        <main>
          <h1>${notice.title}</h1>
          <p>${notice.message}</p>
          <p><a href="${notice.link.href}">${notice.link.text}</a></p>
        </main>
      </body>
    </html>`;
  return c.html(await page, status);
}
