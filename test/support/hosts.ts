import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { createServer as createTcpServer, isIP } from 'node:net';
import { dirname, join } from 'node:path';
import { installTestPrograms } from '@terrapulse/tools';
import { create } from 'tar';
import { gitServer } from './git-server.mjs';
import { lfsServer } from './lfs-server';
import { listen } from './listen';
import { scratchDir } from './machine';

export const programs = await installTestPrograms();
const run = (program: string, ...args: string[]) =>
  execFileSync(join(programs, 'bin', program), args, { stdio: 'pipe' });

export const PASSWORD = 'pass"w0rd $(x) é';
export const TOKEN = 'token-for-the-host';

export function writeFiles(root: string, files: Record<string, string>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

export function tarOf(files: Record<string, string>): Buffer {
  const cwd = scratchDir();
  writeFiles(cwd, files);
  return create({ cwd, gzip: true, sync: true }, Object.keys(files)).read()!;
}

/**
 * Creates a self-signed certificate for an IP address or a host name. The result's `ca` is both the server's
 * certificate and the CA to trust.
 */
export function certificateFor(host: string, dir = scratchDir()) {
  const [keyFile, certFile] = [join(dir, 'key.pem'), join(dir, 'ca.pem')];
  const subject = ['-subj', '/CN=host', '-addext', `subjectAltName=${isIP(host) ? 'IP' : 'DNS'}:${host}`];
  run(
    'openssl',
    'req',
    '-x509',
    '-newkey',
    'ec',
    '-pkeyopt',
    'ec_paramgen_curve:P-256',
    '-nodes',
    '-keyout',
    keyFile,
    '-out',
    certFile,
    ...subject,
  );
  return { key: readFileSync(keyFile), ca: readFileSync(certFile, 'utf8'), caFile: certFile };
}

/**
 * Starts a private host with its own CA. It serves git over HTTPS and SSH, Git LFS, and a module registry. Over HTTPS
 * it accepts TOKEN, or the user `ci` with PASSWORD, and answers 403 for any path that contains "forbidden".
 */
export async function privateHost(ip = '127.0.0.1') {
  const dir = scratchDir();
  const root = join(dir, 'repos');
  const { key, ca } = certificateFor(ip, dir);
  const modules = new Map<string, Map<string, Buffer>>();
  const requests: string[] = [];
  const [git, lfs] = [gitServer(root), lfsServer(root)];
  const allowed = [`Basic ${Buffer.from(`ci:${PASSWORD}`).toString('base64')}`, `Bearer ${TOKEN}`];
  const server = createHttpsServer({ key, cert: ca }, (request, response) => {
    const path = request.url!;
    const reply = (code: number, body?: string | Buffer, headers = {}) =>
      void response.writeHead(code, headers).end(body);
    const json = (body: object) => reply(200, JSON.stringify(body), { 'content-type': 'application/json' });
    const [, kind, name = '', rest = ''] = /^\/(modules|archives)\/([^/]+\/[^/]+\/[^/]+)\/(.*)$/.exec(path) ?? [];
    requests.push(path);
    if (path === '/.well-known/terraform.json') return json({ 'modules.v1': '/modules/' });
    // The engines send no token when they download a module's archive, so archives need no authentication.
    if (kind === 'archives') return reply(200, modules.get(name)!.get(rest.replace('.tar.gz', '')));
    if (!allowed.includes(request.headers.authorization!)) return reply(401, '', { 'www-authenticate': 'Basic' });
    if (path.includes('forbidden')) return reply(403);
    if (lfs.answer(request, response)) return;
    if (!kind) {
      request.on('data', (piece) => piece.includes('command=fetch') && requests.push('fetch'));
      return void git.emit('request', request, response);
    }
    const versions = modules.get(name);
    if (!versions) return reply(404);
    if (rest === 'versions')
      return json({ modules: [{ versions: [...versions.keys()].map((version) => ({ version })) }] });
    return reply(204, '', { 'x-terraform-get': `/archives/${name}/${rest.split('/')[0]}.tar.gz` });
  });
  const host = await listen(server, ip);

  const repository = (name: string) => {
    const cwd = join(root, name);
    const env = { PATH: process.env['PATH'], HOME: dir };
    const inRepo = (...args: string[]) =>
      execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd, env })
        .toString()
        .trim();
    mkdirSync(cwd, { recursive: true });
    inRepo('init', '-q', '-b', 'main');
    const commit = (files: Record<string, string>) => {
      writeFiles(cwd, files);
      inRepo('add', '--', ...Object.keys(files));
      inRepo('commit', '-q', '--allow-empty', '-m', 'change');
      return inRepo('rev-parse', 'HEAD');
    };
    const addSubmodule = (path: string, url: string, id: string) => {
      inRepo('update-index', '--add', '--cacheinfo', `160000,${id},${path}`);
      return commit({ '.gitmodules': `[submodule "${path}"]\n path = ${path}\n url = ${url}\n` });
    };
    return { dir: cwd, url: `https://${host}/${name}`, commit, addSubmodule };
  };
  const publish = (name: string, version: string, files: Record<string, string>) =>
    modules.set(name, (modules.get(name) ?? new Map()).set(version, tarOf(files)));
  const login = { username: 'ci', password: `${PASSWORD}\n`, 'ca.crt': ca };
  return { host, root, ca, login, allowed, requests, lfs, repository, publish, ssh: () => sshServer(dir, ip) };
}

function sshKey(dir: string, name: string, passphrase = '') {
  run('ssh-keygen', '-q', '-t', 'ed25519', '-N', passphrase, '-f', join(dir, name));
  return { identity: readFileSync(join(dir, name), 'utf8'), pub: readFileSync(join(dir, `${name}.pub`), 'utf8') };
}

/**
 * Starts an SSH server that runs a real sshd for each connection. The user `git` exists only in the passwd file that
 * nss_wrapper shows to sshd, so the machine needs no such account.
 */
async function sshServer(dir: string, ip: string) {
  const [hostKey, plain, locked] = [sshKey(dir, 'host'), sshKey(dir, 'plain'), sshKey(dir, 'locked', 'open sesame')];
  const isRoot = process.getuid!() === 0;
  const [uid, gid] = isRoot ? [1234, 1234] : [process.getuid!(), process.getgid!()];
  const settings = [
    `HostKey ${dir}/host`,
    `AuthorizedKeysFile ${dir}/authorized`,
    'StrictModes no',
    'PasswordAuthentication no',
    `SetEnv "PATH=${dir}/bin:${process.env['PATH']}"`,
  ];
  writeFiles(dir, {
    authorized: plain.pub + locked.pub,
    passwd: `git:x:${uid}:${gid}::${dir}/repos:/bin/sh\n`,
    group: `git:x:${gid}:\n`,
    sshd_config: `${settings.join('\n')}\n`,
  });
  const wrapper = [
    `LD_PRELOAD=${programs}/lib/libnss_wrapper.so`,
    `NSS_WRAPPER_PASSWD=${dir}/passwd`,
    `NSS_WRAPPER_GROUP=${dir}/group`,
  ];
  const sshd = [
    'env',
    ...wrapper,
    join(programs, 'bin/sshd'),
    '-i',
    '-E',
    join(dir, 'sshd.log'),
    '-f',
    join(dir, 'sshd_config'),
  ];
  // When sshd runs as root, it needs an account and a folder for privilege separation. So if the test runs as root,
  // sshd is started under another user id, in a new user namespace.
  const [program, ...args] = isRoot ? ['unshare', '--user', `--map-user=${uid}`, `--map-group=${gid}`, ...sshd] : sshd;
  const server = createTcpServer({ pauseOnConnect: true }, (socket) =>
    spawn(program!, args, { stdio: [socket, socket, 'ignore'] }).on('exit', () => socket.destroy()),
  );
  const address = await listen(server, ip);
  const knownAs = (pub: string) => `[${ip}]:${address.split(':')[1]} ${pub}`;
  return {
    urlOf: (name: string) => `ssh://git@${address}${dir}/repos/${name}`,
    address,
    key: { identity: plain.identity.trim(), known_hosts: knownAs(hostKey.pub) },
    lockedKey: { identity: locked.identity, password: 'open sesame', known_hosts: knownAs(hostKey.pub) },
    stranger: sshKey(dir, 'stranger'),
    knownAs,
    /** Installs a shell script as the command `name` on the PATH of SSH sessions. */
    install: (name: string, script: string) => {
      mkdirSync(join(dir, 'bin'), { recursive: true });
      writeFileSync(join(dir, 'bin', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    },
  };
}
