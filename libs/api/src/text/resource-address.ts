/** `aws_vpc`, for `module.net["a.b"].aws_vpc.main[0]`. */
export function typeOfResource(instance: string): string {
  return blockOfResource(instance).split('.').at(-2) ?? '';
}

/** An instance's address without its keys, or those of its modules. */
export function blockOfResource(instance: string): string {
  return instance.replace(/\[(?:\d+|"(?:[^"\\]|\\.)*")\]/g, '');
}
