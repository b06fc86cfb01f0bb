// Writes the API descriptions that the stand-ins are checked against. To update them, run in the root folder:
//
//   npm pack @octokit/openapi --pack-destination DIR && tar -xzf DIR/octokit-openapi-*.tgz -C DIR
//   npx tsx test/support/forges/extract-descriptions.ts DIR/package
//
// That package unpacks to 398 MB, so it is not a dependency.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';

const OUTPUT = 'test/fixtures/forges/generated';
const GITBEAKER = 'node_modules/@gitbeaker/core';

const GITHUB_OPERATIONS = [
  ...['apps/get-authenticated', 'apps/get-org-installation', 'apps/create-installation-access-token'],
  ...['users/get-authenticated', 'repos/get', 'repos/get-collaborator-permission-level', 'repos/list-activities'],
  ...['pulls/list', 'pulls/get', 'pulls/list-reviews', 'pulls/list-commits'],
  ...['issues/list-comments', 'issues/create-comment', 'issues/update-comment'],
  ...['repos/list-commit-statuses-for-ref', 'repos/create-commit-status'],
];

const MR = '/projects/{id}/merge_requests/{iid}';
const PAGED = `G.BasePaginationRequestOptions<'offset'> & G.OffsetPaginationRequestOptions`;
const optionsOf = (resource: string, method: string, index: number) =>
  `NonNullable<Parameters<G.${resource}['${method}']>[${index}]>`;
/** Each operation's method and path, and Gitbeaker's types for its reply and its parameters. */
const GITLAB_OPERATIONS = [
  ['get', '/user', 'G.ExpandedUserSchema', '{}'],
  ['get', '/users', 'G.SimpleUserSchema[]', `Pick<G.AllUsersOptions, 'username'> & ${PAGED}`],
  ['get', '/projects/{id}', 'G.ProjectSchema', '{}'],
  ['get', '/projects/{id}/members/all/{user_id}', 'G.MemberSchema', '{}'],
  ['get', '/projects/{id}/merge_requests', 'G.MergeRequestSchema[]', `G.AllMergeRequestsOptions & ${PAGED}`],
  ['get', MR, 'G.ExpandedMergeRequestSchema', '{}'],
  ['get', `${MR}/approvals`, 'G.MergeRequestLevelMergeRequestApprovalSchema', '{}'],
  ['get', `${MR}/reviewers`, 'G.MergeRequestReviewerSchema[]', PAGED],
  ['get', `${MR}/versions`, 'G.MergeRequestDiffVersionsSchema[]', PAGED],
  [
    'get',
    `${MR}/notes`,
    'G.MergeRequestNoteSchema[]',
    `Pick<${optionsOf('MergeRequestNotes', 'all', 2)}, 'sort' | 'orderBy'> & ${PAGED}`,
  ],
  [
    'post',
    `${MR}/notes`,
    'G.MergeRequestNoteSchema',
    `{ body: string } & ${optionsOf('MergeRequestNotes', 'create', 3)}`,
  ],
  ['put', `${MR}/notes/{note_id}`, 'G.MergeRequestNoteSchema', optionsOf('MergeRequestNotes', 'edit', 3)],
  [
    'get',
    '/projects/{id}/repository/commits/{sha}/statuses',
    'G.CommitStatusSchema[]',
    `${optionsOf('Commits', 'allStatuses', 2)} & ${PAGED}`,
  ],
  [
    'post',
    '/projects/{id}/statuses/{sha}',
    'G.CommitStatusSchema',
    '{ state: G.CommitablePipelineStatus } & G.EditPipelineStatusOptions',
  ],
] as const;

const mapValues = (object: object, change: (value: any, key: string) => unknown) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** Returns the operations that are used and the components that they refer to, without prose or examples. */
function describeGitHub(dir: string) {
  const whole = JSON.parse(readFileSync(join(dir, 'generated/api.github.com.json'), 'utf8'));
  const [paths, components]: any[] = [{}, {}];
  const copy = (node: any, areNames = false): any => {
    if (typeof node !== 'object' || node === null) return node;
    if (Array.isArray(node)) return node.map((item) => copy(item));
    const [, , kind, name] = node.$ref?.split('/') ?? [];
    if (kind && !(components[kind] ??= {})[name]) {
      components[kind][name] = {};
      components[kind][name] = copy(whole.components[kind][name]);
    }
    const isProse = (key: string) => /^(description|summary|title|examples?|externalDocs|tags|headers|x-.*)$/.test(key);
    const kept = Object.entries(node).filter(([key]) => areNames || !isProse(key));
    return Object.fromEntries(kept.map(([key, value]) => [key, copy(value, !areNames && key === 'properties')]));
  };
  for (const [path, methods] of Object.entries<any>(whole.paths))
    for (const [method, operation] of Object.entries<any>(methods))
      if (GITHUB_OPERATIONS.includes(operation.operationId)) (paths[path] ??= {})[method] = copy(operation);
  return { info: creditFor(dir, 'LICENSE', "Part of GitHub's OpenAPI description"), paths, components };
}

/** No package has GitLab's own OpenAPI description, so this builds one from the types of its client, Gitbeaker. */
function describeGitLab() {
  const file = join(process.cwd(), 'gitlab-types.ts');
  const aliases = GITLAB_OPERATIONS.flatMap(([, , ...types]) => types).map(
    (type, index) => `type T${index} = ${type};`,
  );
  const text = `import type * as G from '@gitbeaker/core';\n${aliases.join('\n')}`;
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.Preserve, types: [] };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => (name === file ? text : ts.sys.readFile(name));
  const program = ts.createProgram([file], options, host);
  const [problem] = program.getSemanticDiagnostics(program.getSourceFile(file));
  if (problem) throw new Error(ts.flattenDiagnosticMessageText(problem.messageText, '\n'));
  const checker = program.getTypeChecker();
  const schemas: Record<string, any> = {};
  const schemaOf = (type: ts.Type): any => {
    if (type.isUnion()) {
      const parts = type.types.filter(({ flags }) => !(flags & ts.TypeFlags.Undefined)).map(schemaOf);
      const distinct = [...new Map(parts.map((part) => [JSON.stringify(part), part])).values()];
      if (distinct.every((part) => part.enum)) return { enum: distinct.flatMap((part) => part.enum) };
      return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
    }
    if (type.isLiteral()) return { enum: [type.value] };
    if (type.flags & ts.TypeFlags.BooleanLike) return { type: 'boolean' };
    if (type.flags & (ts.TypeFlags.String | ts.TypeFlags.Number | ts.TypeFlags.Null))
      return { type: checker.typeToString(type) };
    if (checker.isArrayType(type)) return { type: 'array', items: schemaOf(type.getNumberIndexType()!) };
    if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return {};
    const fields = type.getProperties();
    const object = {
      type: 'object',
      properties: Object.fromEntries(fields.map((field) => [field.name, schemaOf(checker.getTypeOfSymbol(field))])),
      required: fields.filter(({ flags }) => !(flags & ts.SymbolFlags.Optional)).map(({ name }) => name),
    };
    if (!type.isClassOrInterface()) return object;
    schemas[type.symbol.name] = object;
    return { $ref: `#/components/schemas/${type.symbol.name}` };
  };
  const types = program
    .getSourceFile(file)!
    .statements.slice(1)
    .map((alias) => schemaOf(checker.getTypeAtLocation(alias)));
  const json = (schema: object) => ({ content: { 'application/json': { schema } } });
  const paths: any = {};
  for (const [index, [method, path]] of GITLAB_OPERATIONS.entries()) {
    const [reply, options] = types.slice(2 * index);
    const input = schemas[options.$ref?.split('/').at(-1)] ?? options;
    // Gitbeaker's options are in camel case, and two of them are its own.
    const { showExpanded, maxPages, ...sent } = input.properties;
    const inSnakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const properties = Object.fromEntries(Object.entries(sent).map(([name, schema]) => [inSnakeCase(name), schema]));
    (paths[path] ??= {})[method] = {
      ...(method === 'get'
        ? { parameters: Object.values(mapValues(properties, (schema, name) => ({ name, in: 'query', schema }))) }
        : { requestBody: json({ ...input, properties }) }),
      responses: { [method === 'post' ? 201 : 200]: json(reply) },
    };
  }
  return {
    info: creditFor(GITBEAKER, 'LICENSE.md', "Gitbeaker's types for GitLab's API"),
    paths,
    components: { schemas },
  };
}

function creditFor(dir: string, licenceFile: string, title: string) {
  const { name, version } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  return {
    title: `${title}, from the npm package ${name} ${version}`,
    description: 'Written by test/support/forges/extract-descriptions.ts, which says how to update it.',
    license: readFileSync(join(dir, licenceFile), 'utf8'),
  };
}

/** Puts each path and each component on a line of its own, which keeps both the file and its diffs small. */
function format(node: any, depth: number): string {
  if (depth === 0 || typeof node !== 'object') return JSON.stringify(node);
  const next = (key: string) => (key === 'components' ? 2 : depth - 1);
  return `{\n${Object.entries(node)
    .map(([key, value]) => `${JSON.stringify(key)}: ${format(value, next(key))}`)
    .join(',\n')}\n}`;
}

mkdirSync(OUTPUT, { recursive: true });
writeFileSync(join(OUTPUT, 'github.json'), `${format(describeGitHub(process.argv[2]!), 2)}\n`);
writeFileSync(join(OUTPUT, 'gitlab.json'), `${format(describeGitLab(), 2)}\n`);
