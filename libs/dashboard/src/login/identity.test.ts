import { expect, it } from 'vitest';
import { identityOf } from './identity';
import { loginSettings } from './settings';

const VALUES = { url: 'https://dashboard.test', oidc: { issuer: 'https://issuer.test', clientId: 'id' } };
const BARE = { usernameClaim: 'name', usernamePrefix: '', groupsPrefix: '' };

function identify(claims: object, oidc = {}, impersonate = {}) {
  const settings = loginSettings.parse({ ...VALUES, oidc: { ...VALUES.oidc, ...oidc }, impersonate });
  return identityOf({ email: 'ann@example.com', email_verified: true, name: 'ann', ...claims }, settings);
}

it.each([
  [{ groups: ['b', 'a, c', 'b'] }, {}, { user: 'oidc:ann@example.com', groups: ['oidc:a, c', 'oidc:b'] }],
  [{ groups: 'dev', email_verified: false }, BARE, { user: 'ann', groups: ['dev'] }],
  [{ groups: null, name: 'Zoë 李' }, BARE, { user: 'Zoë 李', groups: [] }],
  [{ groups: ['dev'] }, { groupsClaim: '' }, { user: 'oidc:ann@example.com', groups: [] }],
])('maps the claims %j with the settings %j', (claims, oidc, identity) => {
  expect(identify(claims, oidc)).toEqual(identity);
});

it.each([
  [{ email_verified: undefined }, {}, 'is verified'],
  [{ email_verified: 'false' }, {}, 'is verified'],
  [{ email: undefined }, {}, 'no text in the claim "email"'],
  [{ groups: ['system:masters'] }, {}, 'reserves'],
  [{ groups: ['system:masters'] }, BARE, 'reserves'],
  [{ groups: ['tem:masters'] }, { groupsPrefix: 'sys' }, 'reserves'],
  [{ name: 'system:admin' }, { usernameClaim: 'name' }, 'reserves'],
  [{ name: 'system:serviceaccount:kube-system:default' }, BARE, 'reserves'],
  [{ groups: [' system:masters'] }, BARE, 'a space'],
  [{ name: 'admin ' }, BARE, 'a space'],
  [{ name: 'ann\r\nImpersonate-Group: x' }, BARE, 'control character'],
  [{ name: '' }, { usernameClaim: 'name' }, 'is empty'],
  [{ groups: [{ id: 1 }] }, {}, 'nor a list of names'],
  [{ _claim_names: { groups: 'src1' } }, {}, 'left the claim "groups" out'],
])('refuses the claims %j with the settings %j', (claims, oidc, cause) => {
  expect(() => identify(claims, oidc)).toThrow(cause);
});

it('keeps to the users and groups that the dashboard may impersonate', () => {
  const groups = Array.from({ length: 1001 }, (_, at) => `g${at}`);
  expect(() => identify({ groups }, BARE)).toThrow('is in 1001 groups');
  expect(identify({ groups }, BARE, { groups: ['g7', 'other'] }).groups).toEqual(['g7']);
  expect(identify({ groups }, BARE, { users: ['ann'] }).groups).toEqual([]);
  expect(() => identify({}, BARE, { users: ['bob'] })).toThrow('ann is not among');
});

it.each([
  { url: 'http://dashboard.test' },
  { url: 'https://dashboard.test/terrapulse' },
  { oidc: { ...VALUES.oidc, issuer: 'http://issuer.test' } },
  { sessionDuration: '169h' },
  { sessionDuration: 'long' },
])('refuses the settings %j', (values) => {
  expect(loginSettings.safeParse({ ...VALUES, ...values }).error?.issues[0].path[0]).toBe(Object.keys(values)[0]);
});
