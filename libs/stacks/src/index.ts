export { Dependencies } from './dependencies';
export * from './stack-controller';
